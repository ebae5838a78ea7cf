// Package clients has only tests, in which other people's libraries run against the
// database/sql driver. It is a module of its own, so that Sumac does not depend on them.
package clients
