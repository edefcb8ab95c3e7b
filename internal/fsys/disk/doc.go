// Package disk is the operating system's filesystem. Unix systems share one
// handle on raw descriptors, and Windows has another.
package disk
