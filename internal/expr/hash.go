package expr

// Hash is the same for expressions that are Equal. It differs between processes.
func (e *Expr) Hash() uint64 { return e.hash }
