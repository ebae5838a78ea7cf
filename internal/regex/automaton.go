package regex

import (
	"fmt"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// automaton is a deterministic machine that only tells whether ASCII text holds
// a match, in one step a byte. Its states are made as texts first reach them.
type automaton struct {
	prog    *syntax.Prog
	next    []uint16   // for each state and byte: the next state, or one of the marks below
	threads [][]uint32 // for each state: the instructions that wait for a character or for the end
	atEnd   []bool     // for each state: whether a text that ends there matches
	numbers map[string]uint16
	start   uint16
}

const (
	unexplored = iota
	matched
	undecided // the text is not ASCII, or needs too many states
	firstState

	maxStates = 256
)

// newAutomaton returns nil if the pattern has an assertion that looks at a character.
func newAutomaton(tree *syntax.Regexp) *automaton {
	prog, err := syntax.Compile(tree.Simplify())
	if err != nil || slices.ContainsFunc(prog.Inst, func(in syntax.Inst) bool {
		return in.Op == syntax.InstEmptyWidth && syntax.EmptyOp(in.Arg)&^(syntax.EmptyBeginText|syntax.EmptyEndText) != 0
	}) {
		return nil
	}
	a := &automaton{prog: prog, numbers: map[string]uint16{},
		next: make([]uint16, firstState<<8), threads: make([][]uint32, firstState), atEnd: make([]bool, firstState)}
	a.start = a.state(nil, syntax.EmptyBeginText)
	return a
}

// reach returns where some instructions lead without taking a character, and whether that is a match.
func (a *automaton) reach(from []uint32, here syntax.EmptyOp) (waiting []uint32, match bool) {
	seen, open := make([]bool, len(a.prog.Inst)), slices.Clone(from)
	for len(open) > 0 {
		pc := open[len(open)-1]
		if open = open[:len(open)-1]; seen[pc] {
			continue
		}
		seen[pc] = true
		switch in := &a.prog.Inst[pc]; {
		case in.Op == syntax.InstMatch:
			return nil, true
		case in.Op == syntax.InstAlt, in.Op == syntax.InstAltMatch:
			open = append(open, in.Out, in.Arg)
		case in.Op == syntax.InstCapture, in.Op == syntax.InstNop, in.Op == syntax.InstEmptyWidth && syntax.EmptyOp(in.Arg)&^here == 0:
			open = append(open, in.Out)
		default:
			waiting = append(waiting, pc)
		}
	}
	slices.Sort(waiting)
	return waiting, false
}

// state returns the one in which some instructions are next, beside a match that starts here.
func (a *automaton) state(next []uint32, here syntax.EmptyOp) uint16 {
	waiting, match := a.reach(append(next, uint32(a.prog.Start)), here)
	if match {
		return matched
	}
	key := fmt.Sprint(here, waiting)
	if n, ok := a.numbers[key]; ok {
		return n
	} else if len(a.threads) == maxStates {
		return undecided
	}
	_, match = a.reach(waiting, here|syntax.EmptyEndText)
	a.numbers[key] = uint16(len(a.threads))
	a.next, a.threads, a.atEnd = append(a.next, make([]uint16, 1<<8)...), append(a.threads, waiting), append(a.atEnd, match)
	return a.numbers[key]
}

func (a *automaton) explore(from uint16, b byte) uint16 {
	to := uint16(undecided)
	if b < utf8.RuneSelf {
		var next []uint32
		for _, pc := range a.threads[from] {
			if in := &a.prog.Inst[pc]; in.Op >= syntax.InstRune && in.MatchRune(rune(b)) {
				next = append(next, in.Out)
			}
		}
		to = a.state(next, 0)
	}
	a.next[int(from)<<8|int(b)] = to
	return to
}

func (a *automaton) matches(s string) (found, decided bool) {
	state, next := a.start, a.next
	for i := 0; i < len(s) && state >= firstState; i++ {
		to := next[int(state)<<8|int(s[i])]
		if to == unexplored {
			to = a.explore(state, s[i])
			next = a.next
		}
		state = to
	}
	return state == matched || a.atEnd[state], state != undecided
}
