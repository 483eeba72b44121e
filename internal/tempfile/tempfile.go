// Package tempfile makes private files that do not outlast the process, even if it is killed.
package tempfile

import "os"

// File is a temporary file, which is gone once it is closed.
type File struct{ *os.File }

// Create makes an empty file in dir, and removes its name at once where the system allows that.
func Create(dir string) (*File, error) {
	file, err := os.CreateTemp(dir, ".temp-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name()) // Windows refuses until it is closed
	return &File{file}, nil
}

// Close discards the file. It reports no error, as the content is no longer needed.
func (f *File) Close() {
	_, _ = f.File.Close(), os.Remove(f.Name())
}
