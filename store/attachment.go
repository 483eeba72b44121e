package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/filetree"
	"github.com/stemma-store/stemma/internal/jsonio"
	"github.com/stemma-store/stemma/internal/safefs"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// MaxAttachments is how many files may come with one message.
const MaxAttachments = 32

// attachmentsDir is where among a session's files they are.
const attachmentsDir = "attachments/"

// isAttachment reports whether a path is one that an attachment was given: in a folder named by a ULID.
var isAttachment = regexp.MustCompile(`^` + attachmentsDir + `[0-9A-Z]{26}/[^/]+$`).MatchString

// Attachment is a file that came with a message. Its content is among the session's files.
type Attachment struct {
	// Path is where, and ends in the file's own name.
	Path string `json:"path"`
	// MediaType is set for an image that a model can take: PNG, JPEG, GIF or WebP.
	MediaType string `json:"media_type,omitempty"`
}

// NewAttachment is a file to store with a prompt.
type NewAttachment struct {
	// Name is the file's own. Any directory before it is dropped.
	Name string
	// Content is read to its end.
	Content io.Reader
}

func checkAttachmentCount(count int) error {
	if count > MaxAttachments {
		return fault.TooLargef("there are %d attachments; the limit is %d", count, MaxAttachments)
	}
	return nil
}

func checkAttachments(attachments []Attachment) error {
	for _, a := range attachments {
		if clean, err := filetree.CleanPath(a.Path); err != nil || clean != a.Path {
			return fmt.Errorf("attachments: %w", cmp.Or(err, fault.Invalidf("path %q is not written as the session's files are", a.Path)))
		}
		if err := checkName("media_type", a.MediaType); err != nil {
			return err
		}
	}
	return checkAttachmentCount(len(attachments))
}

// storedAttachments is a value of the column.
func storedAttachments(attachments []Attachment) json.RawMessage {
	if len(attachments) == 0 {
		return nil
	}
	var encoded bytes.Buffer
	_ = jsonio.Encode(&encoded, attachments) // it holds only strings
	return bytes.TrimSpace(encoded.Bytes())
}

// stagedAttachments are uploaded, and wait for the commit that stores their message. The zero value has none.
type stagedAttachments struct {
	upload   *upload
	list     []Attachment
	contents []blob
}

// stageAttachments uploads files. The caller must end the result, even with an error.
func (s *Store) stageAttachments(ctx context.Context, files []NewAttachment) (staged stagedAttachments, _ error) {
	if err := checkAttachmentCount(len(files)); err != nil || len(files) == 0 {
		return staged, err
	}
	staged.upload = s.newUpload()
	for _, f := range files {
		if f.Content == nil {
			return staged, fault.Invalidf("attachment %.300q has no content", f.Name)
		}
		mediaType, r := filetree.ImageType(f.Content)
		content, err := staged.upload.add(ctx, r)
		if err != nil {
			return staged, fmt.Errorf("attachment %.300q: %w", f.Name, err)
		}
		// A folder of its own lets two files have one name.
		staged.list = append(staged.list, Attachment{Path: attachmentsDir + newID() + "/" + filetree.SafeName(f.Name), MediaType: mediaType})
		staged.contents = append(staged.contents, content)
	}
	return staged, nil
}

// publish adds the files to a session's.
func (a stagedAttachments) publish(tx *sqlite.Tx, session sessionRef) error {
	if a.upload == nil {
		return nil
	}
	if err := a.upload.finish(tx); err != nil {
		return err
	}
	for i, each := range a.list {
		if err := publishFile(tx, session, File{Path: each.Path, SHA256: a.contents[i].SHA256}); err != nil {
			return fmt.Errorf("attachment %q: %w", each.Path, err)
		}
	}
	return nil
}

func (a stagedAttachments) end(ctx context.Context) {
	if a.upload != nil {
		a.upload.end(ctx)
	}
}

// dropQueuedAttachments deletes the files of a queued message that will never be in the history.
func dropQueuedAttachments(tx *sqlite.Tx, queued turnRow) error {
	paths, err := sqlite.Select[string](tx, `
		SELECT file.value ->> 'path' FROM queued_turns q CROSS JOIN json_each(q.attachments) file
		WHERE q.pk = ? AND NOT EXISTS (SELECT 1 FROM turns WHERE id = q.id AND prompt IS NOT NULL)`, queued.Position)
	if err != nil {
		return err
	}
	_, err = removeFiles(tx, sessionRef{queued.Session, queued.SessionID}, paths, DeleteFilesParams{MissingOK: true})
	return err
}

// collectAttachments frees what [dropQueuedAttachments] left, once that has been committed.
func (s *Store) collectAttachments(ctx context.Context) {
	if err := s.collectBlobs(WithoutGrant(ctx)); err != nil {
		s.logLeftover(ctx, err)
	}
}

// removeAgentsCopies removes from a session's instances the attachments among its deleted files.
func (s *Store) removeAgentsCopies(ctx context.Context, sessionID string, deleted []File) error {
	attachments := slices.DeleteFunc(slices.Clone(deleted), func(f File) bool { return !isAttachment(f.Path) })
	if len(attachments) == 0 {
		return nil
	}
	instances, err := read(ctx, s, func(tx *sqlite.Tx) ([]instanceRow, error) {
		return sqlite.Select[instanceRow](tx, selectInstances+` WHERE s.id = ? AND i.state = 'ready'`, sessionID)
	})
	for _, instance := range instances {
		err = errors.Join(err, removeCopies(s.describeInstance(instance).Dir, attachments))
	}
	return err
}

func removeCopies(dir string, attachments []File) error {
	root, err := os.OpenRoot(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer root.Close()
	for _, f := range attachments {
		err = errors.Join(err, safefs.RemoveAll(root, f.Path))
	}
	return err
}
