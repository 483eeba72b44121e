package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/filetree"
	"github.com/stemma-store/stemma/internal/jsonio"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// MaxAttachments is how many files may come with one message.
const MaxAttachments = 32

// attachmentsDir is where among a session's files they are.
const attachmentsDir = "attachments/"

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
