package main

import (
	"errors"
	"strings"
	"testing"
)

func TestHabitsFromOtherShellsGetAnAnswer(t *testing.T) {
	x := &session{settings: &settings{format: "json"}}
	if err := x.obey(`\q`); !errors.Is(err, errQuit) {
		t.Errorf(`\q gave %v`, err)
	}
	for line, want := range map[string]string{".tables": "SHOW TABLES", `\d t`: "DESCRIBE", `\x`: ".help", ".format": "takes a name"} {
		if err := x.obey(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", line, err)
		}
	}
	if x.format != "json" {
		t.Errorf("the format became %q", x.format)
	}
}
