package format

import "github.com/sumac/sumac/internal/vec"

// Statistics describe a column for the optimiser. They are estimates: no answer
// may depend on them. The zero Statistics knows nothing.
type Statistics struct {
	Distinct float64 // values other than NULL; 0 if unknown
	Nulls    float64 // the share of rows that are NULL
	Width    float64 // bytes that an average value of text takes; 0 if unknown
	Coded    bool    // scans give codes of one dictionary
	// Ranged says that the values lie from Min to Max.
	Ranged   bool
	Min, Max vec.Value
}

// Described is a Source that knows something of its columns without reading them.
type Described interface {
	Source
	Statistics(column int) Statistics
}
