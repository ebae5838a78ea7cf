// Package e2e tests Sumac as its users meet it: through SQL, the public API and
// the documents. It has no code of its own.
package e2e
