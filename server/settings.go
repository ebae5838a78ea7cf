package server

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/zone"
)

// reported are the settings that a client is told of, at first and whenever they change.
var reported = []string{
	"server_version", "server_encoding", "client_encoding", "application_name", "is_superuser", "session_authorization",
	"DateStyle", "IntervalStyle", "TimeZone", "integer_datetimes", "standard_conforming_strings", "default_transaction_read_only", "in_hot_standby",
}

// settings is what the server keeps of the session's.
type settings struct {
	initial      map[string]string // from the startup message
	values, told []string          // of those that are reported
	zone         types.Zone
	level        string // the least severity that the client wants
}

// fixedOffset is how JDBC names a zone of Java's such as GMT+2. Its sign is the reverse, as in Etc.
var fixedOffset = regexp.MustCompile(`^GMT([+-])0?(\d+):00$`)

// startupSettings takes the settings from among the parameters of a startup message, and from its options.
func startupSettings(parameters map[string]string) (map[string]string, error) {
	settings := map[string]string{}
	words := strings.Fields(strings.NewReplacer(`\\`, `\`, `\ `, "\x00").Replace(parameters["options"]))
	for _, word := range words {
		if word == "-c" {
			continue
		}
		name, value, ok := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(word, "-c"), "--"), "=")
		if !ok {
			return nil, fatal(syntaxError, "the option %q is not of the form -c name=value", word)
		}
		settings[strings.ReplaceAll(name, "-", "_")] = strings.ReplaceAll(value, "\x00", " ")
	}
	maps.Copy(settings, parameters)
	for _, name := range []string{"user", "database", "options"} {
		delete(settings, name)
	}
	if zone, ok := settings["TimeZone"]; ok {
		settings["TimeZone"] = fixedOffset.ReplaceAllString(zone, "Etc/GMT$1$2")
	}
	return settings, nil
}

func (c *conn) openSession() error {
	session, err := c.server.db.Session(append(c.server.sessionOptions(), sumac.WithNotices(c.notice))...)
	if err != nil {
		return err
	}
	c.session = session
	for _, name := range slices.Sorted(maps.Keys(c.initial)) {
		if _, err := session.Exec(c.ctx, "SET "+sql.Delimit(name)+" = ?", c.initial[name]); err != nil {
			return err
		}
	}
	return c.readSettings()
}

var settingsQuery = "SELECT current_setting('client_min_messages'), current_setting('" + strings.Join(reported, "'), current_setting('") + "')"

func (c *conn) readSettings() error {
	rows, err := c.session.Query(c.ctx, settingsQuery)
	if err != nil {
		return err
	}
	defer rows.Close()
	values, into := make([]string, len(reported)), []any{&c.level}
	for i := range values {
		into = append(into, &values[i])
	}
	if !rows.Next() {
		return rows.Err()
	} else if err := rows.Scan(into...); err != nil {
		return err
	}
	c.values = values
	c.zone, _ = zone.Find(values[slices.Index(reported, "TimeZone")])
	return nil
}

// sendSettings tells the client of those that have changed.
func (c *conn) sendSettings() {
	for i, value := range c.values {
		if c.told == nil || c.told[i] != value {
			c.send(&pgproto3.ParameterStatus{Name: reported[i], Value: cString(value)})
		}
	}
	c.told = c.values
}

// hears reports whether client_min_messages lets a NOTICE or a WARNING through.
func (s *settings) hears(severity string) bool {
	return s.level != "error" && (s.level != "warning" || severity == "WARNING")
}
