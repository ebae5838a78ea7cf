package session

import (
	"maps"

	"github.com/sumac/sumac/internal/function"
)

// RegisterFunction adds a function of the program's, in place of any of its name, for the statements that begin later.
func (e *Engine) RegisterFunction(f *function.Entry) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.open == nil {
		return ErrClosed
	}
	user := function.User{}
	maps.Copy(user, e.userFunctions())
	user[f.Names[0]] = f
	e.user.Store(&user)
	return nil
}

func (e *Engine) userFunctions() function.User {
	if user := e.user.Load(); user != nil {
		return *user
	}
	return nil
}
