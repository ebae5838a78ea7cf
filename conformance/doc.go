// Package conformance holds Sumac's answers against DuckDB's, on seeded random
// queries and on TPC-H. It is a module of its own because DuckDB needs cgo.
//
// The two must agree exactly, but for the differences in docs/reference/duckdb.md, each of
// which shows here as a second spelling of a query for DuckDB. Where floats
// differ, math/big works out the true value, and Sumac must have that.
//
//	go test                             the fixed seed
//	go test -seed 7 -queries 5000       a longer search
package conformance
