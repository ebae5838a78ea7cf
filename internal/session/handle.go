package session

// Handle lets a public type carry a Result that only this module can reach.
type Handle struct {
	result *Result
	finish func(error)
}

// NewHandle wraps r, and the function that ends the public value with an error or none.
func NewHandle(r *Result, finish func(error)) Handle { return Handle{r, finish} }

func (h Handle) unwrap() Handle { return h }

// ResultOf returns the Result of a value that embeds a Handle.
func ResultOf(h interface{ unwrap() Handle }) *Result { return h.unwrap().result }

// Finish ends a value that embeds a Handle, which then reports err in its public form.
func Finish(h interface{ unwrap() Handle }, err error) { h.unwrap().finish(err) }

// Sharer lets a public type carry a Session that only this module can reach.
type Sharer struct{ session *Session }

// NewSharer wraps s.
func NewSharer(s *Session) Sharer { return Sharer{s} }

func (h Sharer) unwrapSession() *Session { return h.session }

// Share makes the TEMP things of a session the database's. It has no open transaction.
func Share(h interface{ unwrapSession() *Session }) error {
	if s := h.unwrapSession(); s.owns.Swap(false) {
		return s.names.Store.Disown(s.names.User, true)
	}
	return nil
}
