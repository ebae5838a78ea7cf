package agg

// ends is the least and the greatest of a batch's selected floats, as
// simd.MinMaxFloats gives them. Whichever pass finds them first spares min and
// max their own.
type ends struct {
	column, selection int
	known             bool
	values            [2]float64
}

// knownEnds holds the ends that one batch has been asked for.
type knownEnds []ends

// of returns an entry that is valid until the next call.
func (k *knownEnds) of(column, selection int) *ends {
	for i := range *k {
		if e := &(*k)[i]; e.column == column && e.selection == selection {
			return e
		}
	}
	*k = append(*k, ends{column: column, selection: selection})
	return &(*k)[len(*k)-1]
}

func (k *knownEnds) add(column, selection int, values [2]float64) {
	e := k.of(column, selection)
	e.known, e.values = true, values
}
