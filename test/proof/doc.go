// Package proof holds the tests that try the guarantees from outside the
// engine: the recorded cases, properties against a naive model, a fault at
// every operation, and real volumes. It has no code of its own.
package proof
