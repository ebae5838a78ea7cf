package types

import (
	"regexp"
	"strings"
)

// An ENUM is VARCHAR that is known to be one of some labels, so whatever stores, matches
// or prints text takes it as it is. Its order is that of the labels: the binder puts a
// value's position in its place wherever that matters, also inside nested types.

// EnumOf returns the type of some distinct labels, of which there is at least one.
func EnumOf(labels []string) Type {
	fields := make([]Field, len(labels))
	for i, label := range labels {
		fields[i].Name = label
	}
	return Type{Kind: Varchar, inner: intern(fields)}
}

// IsEnum reports whether t is an ENUM.
func (t Type) IsEnum() bool { return t.Kind == Varchar && !t.json && t.inner != nil }

// HoldsEnum reports whether t is an ENUM, or has one inside it.
func (t Type) HoldsEnum() bool { return t.inner != nil && t.Holds(Type.IsEnum) }

// Labels returns the values of an ENUM, in order.
func (t Type) Labels() []string {
	labels := make([]string, len(t.inner.children))
	for i, f := range t.inner.children {
		labels[i] = f.Name
	}
	return labels
}

func (t Type) enumString() string {
	labels := t.Labels()
	for i, label := range labels {
		labels[i] = strings.ReplaceAll(label, "'", "''")
	}
	return "ENUM('" + strings.Join(labels, "', '") + "')"
}

var quotedLabel = regexp.MustCompile(`^'(?:[^']|'')*'`)

func (p *parser) enum() Type {
	var labels []string
	for more := p.accept("("); more; more = p.accept(", ") {
		label := strings.TrimSuffix(strings.TrimPrefix(p.match(quotedLabel), "'"), "'")
		labels = append(labels, strings.ReplaceAll(label, "''", "'"))
	}
	p.failed = p.failed || !p.accept(")")
	return EnumOf(labels)
}
