// Package treesync makes a destination directory hold exactly what its sources
// select, and deletes the rest except what is preserved, as Gradle's Sync task
// does.
//
//	result, err := treesync.Sync(ctx, treesync.Spec{
//		From:     []treesync.Source{{Path: "build/site"}},
//		Into:     "public",
//		Preserve: treesync.Filter{Include: []string{"uploads/**"}},
//	})
//
// [Sync] runs once, [Prepare] shows the plan before it is applied, [Watch] keeps
// the destination true, and [Explain] says what would happen to one path.
// All take a [Spec]. A [Group] runs or watches several in order, so that none deletes
// what another makes or needs. The package never prints or exits.
//
// # Patterns
//
// Patterns are anchored: "*.log" is the top level only, and "**/*.log" any
// depth. "*" and "?" match within one name, "**" as a whole segment any number
// of names, and "[a-z]" and "{a,b}" work as in a shell. A pattern that matches a
// directory covers what is in it, except an include that ends in a wildcard.
package treesync
