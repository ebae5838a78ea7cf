package regex

import (
	"io"
	"unicode/utf8"
)

// Package regexp takes time for each byte and each instruction, for each match, and cannot be
// stopped. So where that could be long, it gets the text through a reader that can end early.
const (
	shortText = 1 << 12 // bytes
	shortWork = 1 << 18 // bytes times instructions
	patience  = 1 << 22 // the work between two calls of Stop
)

// spend reports whether to go on with some more work.
func (m *Matcher) spend(work int) bool {
	if m.spent += work; m.spent >= patience && m.Stop != nil && !m.Stop() {
		m.spent = 0
	}
	return m.spent < patience || m.Stop == nil
}

func (m *Matcher) isShort(s string) bool {
	return m.Stop == nil || len(s) <= shortText && len(s)*m.Size <= shortWork
}

// stoppable is an io.RuneReader.
type stoppable struct {
	m    *Matcher
	rest string
}

func (r *stoppable) ReadRune() (c rune, size int, err error) {
	if r.rest == "" || !r.m.spend(r.m.Size) {
		return 0, 0, io.EOF
	}
	c, size = utf8.DecodeRuneInString(r.rest)
	r.rest = r.rest[size:]
	return c, size, nil
}

func (m *Matcher) matchesInGeneral(s string) bool {
	if m.isShort(s) {
		return m.spend(len(s)*m.Size) && m.general().MatchString(s)
	}
	return m.general().MatchReader(&stoppable{m, s})
}

// findInGeneral is Find by package regexp.
func (m *Matcher) findInGeneral(s string, n int) []int {
	m.matches = m.matches[:0]
	if !m.isShort(s) {
		return m.findAll(s, n, m.searchByReader)
	}
	if m.spend(len(s) * m.Size) {
		for _, match := range m.general().FindAllStringSubmatchIndex(s, n) {
			m.matches = append(m.matches, match...)
		}
	}
	return m.matches
}

// searchByReader is search. It reads from one character earlier, which ^ and \b may look at.
func (m *Matcher) searchByReader(s string, at int) bool {
	for at > 0 && at < len(s) && !utf8.RuneStart(s[at]) {
		at++
	}
	_, before := utf8.DecodeLastRuneInString(s[:at])
	re, extra, from := m.general, 0, at-before
	if at > 0 {
		re, extra = m.following, 2
	}
	found := re().FindReaderSubmatchIndex(&stoppable{m, s[from:]})
	if found == nil || !m.spend(0) {
		return false
	}
	m.groups = found[extra:]
	for i, place := range m.groups {
		if place >= 0 {
			m.groups[i] += from
		}
	}
	return true
}
