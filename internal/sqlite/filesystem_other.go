//go:build !linux && !darwin

package sqlite

import "strings"

// NetworkFilesystem recognises only a Windows share named by its UNC path.
func NetworkFilesystem(dir string) string {
	if strings.HasPrefix(dir, `\\`) && !strings.HasPrefix(dir, `\\?\`) {
		return "smb"
	}
	return ""
}
