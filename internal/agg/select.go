package agg

import (
	"context"
	"math"
	"math/bits"
	"slices"

	"github.com/sumac/sumac/internal/simd"
)

const (
	// sortBelow is the length under which selecting is no quicker than sorting.
	sortBelow = 8
	// sampleFrom is the length from which a pivot is worth choosing from a sample.
	sampleFrom = 128
	// pollWords is how many words are partitioned between looks at the context.
	pollWords = 1 << 20
)

// selectWord moves the word of the given rank to that place, lesser words before
// it and greater ones after.
func selectWord(ctx context.Context, words []uint64, rank int) error {
	for tries := 3 * bits.Len(uint(len(words))); len(words) >= sortBelow && tries > 0; tries-- {
		pivot, err := choosePivot(ctx, words, rank)
		if err != nil {
			return err
		}
		below, err := partition(ctx, words, pivot)
		if err == nil && below == 0 {
			// The pivot is the least word, so set its copies aside.
			if pivot == math.MaxUint64 {
				return nil
			}
			if below, err = partition(ctx, words, pivot+1); rank < below {
				return err
			}
		}
		switch {
		case err != nil:
			return err
		case rank < below:
			words = words[:below]
		default:
			words, rank = words[below:], rank-below
		}
	}
	slices.Sort(words)
	return nil
}

// choosePivot returns a word that is likely just past the rank, on the side of
// the middle, so that the rank falls near the end of the shorter part.
func choosePivot(ctx context.Context, words []uint64, rank int) (uint64, error) {
	n := len(words)
	if n < sampleFrom {
		a, b, c := words[0], words[n/2], words[n-1]
		return max(min(a, b), min(max(a, b), c)), nil
	}
	size := int(math.Sqrt(float64(n)))
	stride := n / size
	for i := range size {
		words[i], words[i*stride] = words[i*stride], words[i]
	}
	at := min(rank/stride, size-1)
	margin := 1 + int(math.Sqrt(float64(min(at, size-at))))
	if at < size/2 {
		at = min(at+margin, size/2)
	} else {
		at = max(at-margin, size/2)
	}
	err := selectWord(ctx, words[:size], at)
	return words[at], err
}

// partition moves the words below the pivot to the front, and counts them.
func partition(ctx context.Context, words []uint64, pivot uint64) (below int, err error) {
	for at := 0; at < len(words); at += pollWords {
		if len(words) > pollWords && ctx.Err() != nil {
			return 0, ctx.Err()
		}
		below = simd.Partition(words[:min(len(words), at+pollWords)], at, below, pivot)
	}
	return below, nil
}
