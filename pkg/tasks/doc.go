// Package tasks runs the tasks of a treesync.yaml, as "treesync run" does.
//
//	file, err := tasks.Load("treesync.yaml", map[string]string{"version": "1.2"})
//	if err != nil {
//		return err
//	}
//	return file.Run(ctx, tasks.Options{Names: []string{"dist"}})
//
// Tasks run one after another, each after those that it depends on. Each is planned
// in its turn, so it may read the output of an earlier one.
//
// No task deletes the output, the backups or a required source of another task in
// the file, even of one that is not being run. [File.Run] refuses such a task with
// [treesync.ErrOverlap], and so does [File.Watch] at its start. If the conflict
// arises while watching, the entry stays and there is a warning.
//
// The package never prints. It is apart from package treesync so that a program
// without a task file does not link a YAML parser.
package tasks
