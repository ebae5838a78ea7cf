package files

import (
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/csv"
	"github.com/sumac/sumac/internal/format/infer"
	"github.com/sumac/sumac/internal/format/json"
	"github.com/sumac/sumac/internal/format/text"
	"github.com/sumac/sumac/internal/vec"
)

func openText(env *flow.Env, name string, files []format.File, options []format.Option) (format.Source, error) {
	open := csv.Open
	if name == JSON {
		open = json.Open
	}
	src, err := open(env, files, options)
	if err != nil {
		return nil, err
	}
	return src, nil
}

func peekText(f format.File, n int) ([]byte, error) { return text.Peek(f, n) }

func typeValues(texts []string, null []bool) (vec.Type, []vec.Value) {
	return infer.Values(texts, null)
}
