package files

import (
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/vec"
)

func openText(_ *flow.Env, name string, _ []format.File, _ []format.Option) (format.Source, error) {
	return nil, fault.New(fault.Unsupported, "%s files cannot be read", titles[name])
}

func peekText(f format.File, _ int) ([]byte, error) { return readHead(f) }

func typeValues(texts []string, null []bool) (vec.Type, []vec.Value) {
	values := make([]vec.Value, len(texts))
	for i, s := range texts {
		values[i] = vec.TextOf(s)
		values[i].Null = null[i]
	}
	return vec.Of(vec.Varchar), values
}
