package mem

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

var sizeUnits = map[string]float64{
	"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12,
	"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
}

// ParseSize reads a memory limit. It insists on a unit: 512 is far likelier a slip than 512 bytes.
func ParseSize(text string) (int64, error) {
	unit := strings.TrimLeft(text, "0123456789.")
	number, err := strconv.ParseFloat(text[:len(text)-len(unit)], 64)
	bytes := number * sizeUnits[strings.ToLower(strings.TrimSpace(unit))]
	if err != nil || bytes < 1 || bytes > 1<<60 {
		return 0, errors.New("want a size with its unit, such as 512MB or 1.5GiB")
	}
	return int64(bytes), nil
}

// Size formats a number of bytes for people.
func Size(n int64) string {
	if n < 1000 {
		return fmt.Sprintf("%d B", n)
	}
	x, unit := float64(n)/1000, 0
	for ; x >= 999.5; x /= 1000 {
		unit++
	}
	return fmt.Sprintf("%.3g %cB", x, "kMGTPE"[unit])
}
