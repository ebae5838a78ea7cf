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
