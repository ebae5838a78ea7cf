package driver

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/session"
)

// options reads a data source name. The name of a folder that exists is only that, however it looks.
func options(source string) ([]sumac.Option, error) {
	if info, err := os.Stat(source); err == nil && info.IsDir() {
		return []sumac.Option{sumac.WithFolder(source)}, nil
	}
	folder, query, _ := strings.Cut(source, "?")
	if folder == ":memory:" {
		folder = ""
	}
	given, err := url.ParseQuery(query)
	if err != nil {
		return nil, fmt.Errorf("sumac: the options of the data source: %w", err)
	}
	list := []sumac.Option{sumac.WithFolder(folder)}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		option, err := optionNamed(name, given.Get(name))
		if err == nil && len(given[name]) > 1 {
			err = errors.New("it is given twice")
		}
		if err != nil {
			return nil, fmt.Errorf("sumac: the option %q of the data source: %w", name, err)
		}
		list = append(list, option)
	}
	return list, nil
}

func optionNamed(name, value string) (sumac.Option, error) {
	switch name {
	case "threads":
		n, err := strconv.Atoi(value)
		if err != nil || n < 1 {
			return nil, fmt.Errorf("%q is not a number of threads", value)
		}
		return sumac.WithThreads(n), nil
	case "memory":
		bytes, err := mem.ParseSize(value)
		return sumac.WithMemory(bytes), err
	case "read_only":
		yes, err := strconv.ParseBool(value)
		if err != nil {
			return nil, fmt.Errorf("%q is neither true nor false", value)
		}
		return func(c *session.Config) { c.ReadOnly = yes }, nil
	case "timeout":
		d, err := time.ParseDuration(value)
		return sumac.WithTimeout(d), err
	case "temp_dir":
		return sumac.WithTempDir(value), nil
	}
	return nil, errors.New("the options are threads, memory, read_only, timeout and temp_dir")
}
