package agg

// ends is the least and the greatest of a batch's selected floats, as
// simd.MinMaxFloats gives them. Whichever pass finds them first spares min and
// max their own.
type ends struct {
	column, selection int
	rows              int // how many of the first rows they stand for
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

// include takes in the ends of rows lo to hi, none of which is NaN, if those come next.
func (e *ends) include(lo, hi int, values [2]float64) {
	if lo != e.rows {
		return
	}
	if lo == 0 || values[0] < e.values[0] {
		e.values[0] = values[0]
	}
	if lo == 0 || values[1] > e.values[1] {
		e.values[1] = values[1]
	}
	e.rows = hi
}
