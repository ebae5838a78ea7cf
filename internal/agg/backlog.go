package agg

import (
	"cmp"
	"slices"

	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/simd"
)

const (
	binBits = 7
	// Groups go to bins in runs of 2^neighbourBits, whose states share pages.
	neighbourBits = 8
	// backlogBytes is the size of all the states from which a backlog pays.
	backlogBytes = 2 << 20
	// A bin grows until it has about wordsPerGroup for each of its groups.
	firstRoom, maxRoom, wordsPerGroup = 1 << 9, 1 << 15, 64
	// binPadding keeps the ends of evenly filled bins out of each other's cache sets.
	binPadding = 24
	// A backlog takes memory only while the statement uses under this part of its share.
	backlogsPerShare = 8
)

// backlog puts off adding words to groups whose states are too many to stay in
// cache. It sorts them into bins by group, and hands over a bin at a time, so that
// each state is fetched once for many words. The zero backlog is ready.
type backlog struct {
	groups []uint32
	words  []uint64
	room   uint32               // in each bin
	filled [1 << binBits]uint32 // by bin
}

// A taker adds each word to its group.
type taker func(groups []uint32, words []uint64) error

// add passes the words to take, now or later. There are n groups in all, and adding
// to one brings up to stateBytes into cache.
func (b *backlog) add(acct *mem.Account, n, stateBytes int, groups []uint32, words []uint64, take taker) error {
	if b.room == 0 && (n*stateBytes < backlogBytes || !b.grow(acct, firstRoom)) {
		return take(groups, words)
	}
	b.prefetch(len(groups))
	for i := b.put(groups, words); i < len(groups); i += b.put(groups[i:], words[i:]) {
		if room := 4 * b.room; room <= maxRoom && int(room) <= wordsPerGroup*max(n>>binBits, 1<<neighbourBits) && b.grow(acct, room) {
			continue
		}
		if err := cmp.Or(b.drain(binOf(groups[i]), take), acct.Err()); err != nil {
			return err
		}
	}
	return nil
}

func binOf(group uint32) uint32 { return group >> neighbourBits * 0x9e3779b1 >> (32 - binBits) }

// prefetch starts loading the places where about n more words will go.
func (b *backlog) prefetch(n int) {
	const lineWords = 8
	var places [1 << binBits]uint32
	for line := range uint32(1 + n>>binBits/lineWords) {
		for bin, filled := range b.filled {
			places[bin] = uint32(bin)*(b.room+binPadding) + filled + (line+1)*lineWords
		}
		for part := range slices.Chunk(places[:], simd.PrefetchRows) {
			simd.Prefetch(b.words, 1, part)
			simd.Prefetch(b.groups, 1, part)
		}
	}
}

// put stops at the first word whose bin is full, and returns its place.
func (b *backlog) put(groups []uint32, words []uint64) int {
	room, toGroups, toWords := b.room, b.groups, b.words[:len(b.groups)]
	for i, word := range words[:len(groups)] {
		group := groups[i]
		bin := binOf(group)
		filled := b.filled[bin]
		if filled == room {
			return i
		}
		at := bin*(room+binPadding) + filled
		b.filled[bin], toGroups[at], toWords[at] = filled+1, group, word
	}
	return len(groups)
}

func (b *backlog) bin(bin uint32) (groups []uint32, words []uint64) {
	at := bin * (b.room + binPadding)
	return b.groups[at:][:b.filled[bin]], b.words[at:][:b.filled[bin]]
}

// grow reports whether memory could be spared for bins with more room.
func (b *backlog) grow(acct *mem.Account, room uint32) bool {
	const entryBytes = 12
	size, next := int(room+binPadding)<<binBits, backlog{room: room, filled: b.filled}
	if acct.Used()+int64(size)*entryBytes > acct.Share()/backlogsPerShare {
		return false
	}
	var err error
	if next.groups, err = mem.Extend(acct, next.groups, size); err == nil {
		next.words, err = mem.Extend(acct, next.words, size)
	}
	if err != nil {
		next.free(acct)
		return false
	}
	for bin := uint32(0); b.room > 0 && bin < 1<<binBits; bin++ {
		groups, words := b.bin(bin)
		toGroups, toWords := next.bin(bin)
		copy(toGroups, groups)
		copy(toWords, words)
	}
	b.free(acct)
	*b = next
	return true
}

// waiting is the number of words in the bins.
func (b *backlog) waiting() (n int) {
	for bin := 0; b.room > 0 && bin < len(b.filled); bin++ {
		n += int(b.filled[bin])
	}
	return n
}

func (b *backlog) drain(bin uint32, take taker) error {
	groups, words := b.bin(bin)
	b.filled[bin] = 0
	return take(groups, words)
}

// finish passes on all that is left, and gives the storage back.
func (b *backlog) finish(acct *mem.Account, take taker) (err error) {
	for bin := uint32(0); b.room > 0 && bin < 1<<binBits && err == nil; bin++ {
		err = cmp.Or(b.drain(bin, take), acct.Err())
	}
	b.free(acct)
	return err
}

func (b *backlog) free(acct *mem.Account) {
	if b.room > 0 {
		mem.Free(acct, b.groups)
		mem.Free(acct, b.words)
		*b = backlog{}
	}
}
