package session

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types/pg"
	"github.com/sumac/sumac/internal/vec"
)

// clientSettings are those that PostgreSQL's clients set or ask for. Only the last changes what the
// engine does, so most take only the values that mean what it does anyway.
var clientSettings = map[string]setting{
	"application_name":    remembers("application_name", ""),
	"client_min_messages": remembers("client_min_messages", "notice", "debug", "log", "info", "notice", "warning", "error"),
	"extra_float_digits":  remembers("extra_float_digits", "1", "1", "2", "3"), // all mean the shortest exact text

	"client_encoding":               only("UTF8", "utf8", "utf-8", "unicode", "sql_ascii"),
	"datestyle":                     only("ISO, MDY", "iso", "iso,mdy", "iso,dmy", "iso,ymd"),
	"intervalstyle":                 only("postgres", "postgres"),
	"bytea_output":                  only("hex", "hex"),
	"standard_conforming_strings":   only("on", "on", "true"),
	"search_path":                   only("main", "main", "public", "$user,public"),
	"default_transaction_isolation": only("repeatable read", "readuncommitted", "readcommitted", "repeatableread"),

	"transaction_isolation":       only("repeatable read"),
	"server_version":              only(pg.Version),
	"server_version_num":          only(pg.VersionNumber),
	"server_encoding":             only("UTF8"),
	"integer_datetimes":           only("on"),
	"is_superuser":                only("off"),
	"in_hot_standby":              only("off"),
	"session_authorization":       only("sumac"),
	"max_index_keys":              only("32"),
	"max_identifier_length":       only("63"),
	"default_table_access_method": only("heap"),

	"transaction_read_only": {get: readOnlySetting},
	"default_transaction_read_only": {
		get: readOnlySetting,
		set: func(to, _ *settings, text string) (bool, error) {
			word, err := spelling(text, []string{"on", "off", "true", "false", "1", "0"})
			to.readOnly = word == "on" || word == "true" || word == "1"
			return false, err
		},
		reset: func(to, _ *settings) { to.readOnly = false },
	},
}

func readOnlySetting(s *Session, set *settings) vec.Value {
	if s.limits.ReadOnly || set.readOnly {
		return vec.TextOf("on")
	}
	return vec.TextOf("off")
}

func spelling(text string, allowed []string) (string, error) {
	word := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if !slices.Contains(allowed, word) {
		return "", fault.New(fault.Unsupported, "the value %q is not supported; this setting takes %s", text, strings.Join(allowed, ", "))
	}
	return word, nil
}

// only is a setting with one value, which SET can restate in the given ways.
func only(value string, spellings ...string) setting {
	s := setting{get: func(*Session, *settings) vec.Value { return vec.TextOf(value) }, reset: func(_, _ *settings) {}}
	if spellings != nil {
		s.set = func(_, _ *settings, text string) (bool, error) {
			_, err := spelling(text, spellings)
			return false, err
		}
	}
	return s
}

// remembers is a setting that is only kept. With no values listed it takes any.
func remembers(name, initial string, allowed ...string) setting {
	keep := func(to *settings, text string) {
		kept := map[string]string{}
		maps.Copy(kept, to.client)
		kept[name], to.client = text, kept
	}
	return setting{
		get: func(_ *Session, set *settings) vec.Value { return vec.TextOf(cmp.Or(set.client[name], initial)) },
		set: func(to, _ *settings, text string) (_ bool, err error) {
			if allowed != nil {
				text, err = spelling(text, allowed)
			}
			keep(to, text)
			return false, err
		},
		reset: func(to, _ *settings) { keep(to, "") },
	}
}
