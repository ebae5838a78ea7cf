package fault

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
)

func TestErrorNamesItsPlaceAndKeepsItsCause(t *testing.T) {
	err := New(IO, "cannot read: %w", fs.ErrNotExist).In("a.csv", 7, "x")
	if got, want := err.Error(), `a.csv, line 7, column "x": cannot read: file does not exist`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if wrapped := fmt.Errorf("outer: %w", err); !errors.Is(wrapped, fs.ErrNotExist) || !Is(wrapped, IO) || Is(wrapped, Input) {
		t.Error("wrapping hid the cause or the kind")
	}
}

func TestLocateKeepsTheFirstPlaceAndChangesNoSharedError(t *testing.T) {
	shared := New(Value, "overflow")
	if e, _ := errors.AsType[*Error](Locate(Locate(shared, 5), 9)); e.Offset != 5 || shared.Offset != 0 {
		t.Errorf("the offset is %d, and the original's %d", e.Offset, shared.Offset)
	}
	if Locate(nil, 5) != nil {
		t.Error("made an error of none")
	}
}

func TestSuggest(t *testing.T) {
	names := []string{"amount", "City", "body_mass_g", "id", "mean", "cosh", "x", "Order Date", "regexp_replace"}
	for typed, want := range map[string]string{
		"amuont": "amount", "amout": "amount", "CITI": "City", "mass": "body_mass_g", "di": "id",
		"order_date": "Order Date", "regex_repalce": "regexp_replace", "ids": "id",
		"zebra": "", "geomean": "", "hash": "", "y": "", "if": "", "ass": "", "meaning": "", strings.Repeat("amount", 100): "",
	} {
		if want != "" {
			want = fmt.Sprintf("; did you mean %q?", want)
		}
		if got := Suggest(typed, names); got != want {
			t.Errorf("%.20s: got %q, want %q", typed, got, want)
		}
	}
}
