package types

// JSON is VARCHAR that is known to be valid, so whatever stores, compares or
// prints text takes it as it is. Only casts and functions tell the two apart.

// JSON returns the type of any JSON text.
func JSON() Type { return Type{Kind: Varchar, json: true} }

// JSONOf returns the type of JSON text that is known to spell values of a nested
// type, as the arrays of a file do. It stands for that type where one is needed.
func JSONOf(content Type) Type {
	return Type{Kind: Varchar, json: true, inner: intern([]Field{{Type: content}})}
}

// IsJSON reports whether t is JSON, of known content or not.
func (t Type) IsJSON() bool { return t.json }

// Content returns the type that JSONOf was given, if t is from there.
func (t Type) Content() (Type, bool) {
	if !t.json || t.inner == nil {
		return Type{}, false
	}
	return t.inner.children[0].Type, true
}

// WithoutJSON returns t with VARCHAR wherever it has JSON, as files hold it.
func (t Type) WithoutJSON() Type {
	return t.WithLeaves(func(leaf Type) Type {
		if leaf.json {
			return Of(Varchar)
		}
		return leaf
	})
}

func (t Type) jsonString() string {
	if content, known := t.Content(); known {
		return "JSON(" + content.String() + ")"
	}
	return "JSON"
}
