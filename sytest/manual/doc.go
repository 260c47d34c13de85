// Package manual tests the README and the pages under docs/ against the built
// binary: their commands, settings, policies and links, and their walk-throughs.
// docs/development.md says how to write a page that it can test.
package manual
