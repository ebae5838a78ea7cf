package mem

import "unsafe"

// Append is append for a slice that is nil or from this account.
func Append[S ~[]T, T any](a *Account, dst, src S) (S, error) {
	at := len(dst)
	dst, err := Extend(a, dst, at+len(src))
	if err == nil {
		copy(dst[at:], src)
	}
	return dst, err
}

// Free gives back a slice from Alloc, Grow or Extend, resliced to any length
// but with the same start. A nil slice is ignored.
func Free[S ~[]T, T any](a *Account, s S) {
	if cap(s) == 0 {
		return
	}
	p := unsafe.Pointer(unsafe.SliceData(s))
	a.mu.Lock()
	blk, ok := a.blocks[p]
	delete(a.blocks, p)
	closed := a.blocks == nil
	a.mu.Unlock()
	if ok {
		a.drop(blk)
	} else if !closed {
		panic("mem: freed a slice that the account does not hold")
	}
}

// Alloc returns n zero elements.
func Alloc[T any](a *Account, n int) ([]T, error) { return Grow(a, []T(nil), n) }

// Grow returns s, which is nil or from this account, with length n. It keeps
// the elements and zeroes the new ones. The old slice is invalid afterwards,
// unless there is an error, when it is returned as it was.
func Grow[S ~[]T, T any](a *Account, s S, n int) (S, error) {
	grown, zero, err := resize(a, s, n)
	if err == nil && !zero && n > len(s) {
		clear(grown[len(s):])
	}
	return grown, err
}

// Extend is Grow, but the new elements are arbitrary.
func Extend[S ~[]T, T any](a *Account, s S, n int) (S, error) {
	if n <= cap(s) {
		return s[:n], nil
	}
	grown, _, err := resize(a, s, n)
	return grown, err
}

func resize[S ~[]T, T any](a *Account, s S, n int) (grown S, zero bool, err error) {
	if n <= cap(s) {
		return s[:n], false, nil
	}
	size := int(unsafe.Sizeof(s[0]))
	data, zero, err := a.take(max(n, 2*cap(s)) * size)
	if err != nil && n < 2*cap(s) {
		data, zero, err = a.take(n * size)
	}
	if err != nil {
		return s, false, err
	}
	grown = unsafe.Slice((*T)(unsafe.Pointer(&data[0])), len(data)/size)[:n]
	for at, step := 0, max(1, copyStep/size); at < len(s); at += step {
		if at > 0 && a.Err() != nil {
			Free(a, grown)
			return s, false, a.Err()
		}
		copy(grown[at:], s[at:min(len(s), at+step)])
	}
	Free(a, s)
	return grown, zero, nil
}
