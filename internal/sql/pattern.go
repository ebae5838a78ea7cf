package sql

import "strings"

// Pattern returns what two texts of one query share though they read different
// input: its tokens, in one letter case, with each table, path and table function
// left out. q is the parse of the whole text.
func Pattern(text string, q *Query) string {
	inputs := map[int]bool{}
	findInputs(q, map[string]bool{}, inputs)
	tokens, _ := tokenize(text) // it has been parsed
	spell := func(i int) string { return text[tokens[i].start:tokens[i].end] }
	var words []string
	for i := 0; i < len(tokens)-1; i++ {
		switch t := tokens[i]; {
		case inputs[int(t.start)+1]:
			words = append(words, "?")
			for spell(i+1) == "." {
				i += 2
			}
			if spell(i+1) == "(" {
				i = int(tokens[i+1].closer)
			} else if spell(i) == "[" {
				for spell(i) != "]" {
					i++
				}
			}
		case t.kind == tokWord:
			words = append(words, strings.ToLower(spell(i)))
		case spell(i) != ";":
			words = append(words, spell(i))
		}
	}
	return strings.Join(words, " ")
}

// findInputs notes the offset of each FROM item that is not one of the named
// WITH queries. It passes over joins and set operations.
func findInputs(q *Query, named map[string]bool, inputs map[int]bool) {
	for _, cte := range q.With {
		findInputs(cte.Query, named, inputs)
		named[strings.ToLower(cte.Alias.Name.Text)] = true
	}
	var from Table
	switch body := q.Body.(type) {
	case *Query:
		findInputs(body, named, inputs)
	case *Select:
		from = body.From
	case *Pivot:
		from = body.From
	}
	switch from := from.(type) {
	case *TableQuery:
		findInputs(from.Query, named, inputs)
	case *TableCall:
		inputs[from.Name.Offset] = true
	case *TableName:
		inputs[from.Name.Offset] = !named[strings.ToLower(from.Name.Text)]
	}
}
