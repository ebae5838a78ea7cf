// Package catalog is all that SQL can name in one database: tables and views, data that the
// program has registered, files, and functions. A Scope is the catalog as one statement sees it.
package catalog

import (
	"maps"
	"strings"
	"sync"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/files"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/store"
)

// StdinTable is the name of standard input.
const StdinTable = "stdin"

// Catalog is the names of one database. It is safe for concurrent use.
type Catalog struct {
	Store     *store.DB
	Files     files.Config
	Functions *function.Registry
	// Shared and User are set in the catalog of a session, which adds its own names and files to those of the database.
	Shared *Catalog
	User   *store.User

	mu sync.Mutex
	// registered goes by name in lower case. It is replaced and never changed, so scopes share it.
	registered map[string]registration
}

type registration struct {
	name   string
	source format.Source
}

// Register gives a name to a source, in place of any registered before. Statements
// share the source, and never close it. A nil source removes the name.
func (c *Catalog) Register(name string, source format.Source) error {
	snapshot, err := c.Store.Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	snapshot.As(c.User)
	if _, isView := snapshot.View(name); source != nil && (isView || snapshot.Table(name) != nil) {
		return fault.New(fault.Name, "there is already a table named %q", name)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	registered := map[string]registration{}
	maps.Copy(registered, c.registered)
	if delete(registered, strings.ToLower(name)); source != nil {
		registered[strings.ToLower(name)] = registration{name, source}
	}
	c.registered = registered
	return nil
}

func (c *Catalog) names() map[string]registration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.registered
}

// Close lets go of registered data, after the last scope is closed.
func (c *Catalog) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.registered = nil
}
