package home

import "strings"

// IsWaitingBatch reports whether a file of the spool is one that a client will deliver.
func IsWaitingBatch(name string) bool { return strings.HasSuffix(name, ".json") }

// Spooled returns the paths of the batches in the spool: those that wait, and those that were refused for good.
func (d Dir) Spooled() (waiting, refused []string, err error) {
	paths, err := List(d.Path(SpoolDir))
	for _, path := range paths {
		switch {
		case IsWaitingBatch(path):
			waiting = append(waiting, path)
		case strings.HasSuffix(path, ".refused"):
			refused = append(refused, path)
		}
	}
	return waiting, refused, err
}
