package agg

// ends is the least and the greatest of a batch's selected floats, as
// simd.MinMaxFloats gives them. Whichever pass finds them first spares min and
// max their own.
type ends struct {
	rows   int // how many of the first rows they stand for
	values [2]float64
}

// knownEnds holds the ends that one batch has been asked for.
type knownEnds struct {
	all   []ends
	place map[[2]int]int // in all, of a column and a selection
}

// forget starts on another batch.
func (k *knownEnds) forget() { clear(k.all) }

// of returns an entry that is valid until the next call.
func (k *knownEnds) of(column, selection int) *ends {
	i, ok := k.place[[2]int{column, selection}]
	if !ok {
		if k.place == nil {
			k.place = map[[2]int]int{}
		}
		i, k.all = len(k.all), append(k.all, ends{})
		k.place[[2]int{column, selection}] = i
	}
	return &k.all[i]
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
