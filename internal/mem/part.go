package mem

// Part reserves limit bytes of b as a budget of their own, for work in the background
// that must not take more from statements. Release gives them back.
func (b *Budget) Part(limit int64) (part *Budget, release func(), err error) {
	hold := b.Open()
	if err := hold.Reserve(limit); err != nil {
		return nil, nil, err
	}
	part = NewBudget(max(1, limit), b.tempDir)
	return part, func() {
		part.Trim()
		hold.Close()
	}, nil
}

// Within returns a budget of at most limit bytes, which takes from b only what it uses.
func (b *Budget) Within(limit int64) *Budget {
	return &Budget{limit: min(limit, b.limit), tempDir: b.tempDir, parent: b}
}

// Free is how much more can be charged.
func (b *Budget) Free() int64 {
	free := b.limit - b.used.Load()
	if b.parent != nil {
		free = min(free, b.parent.Free())
	}
	return free
}
