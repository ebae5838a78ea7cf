// Package mmap maps files into memory, read-only and shared: what another process
// writes to the file shows in the mapping.
package mmap
