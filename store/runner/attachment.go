package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"

	"github.com/dustin/go-humanize"

	"github.com/stemma-store/stemma/internal/driver"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
)

// filesOwner is the agent's name on the instance that holds a session's
// attachments for agents to read. As an instance, it is private and goes with its session.
const filesOwner = "stemma-attachments"

// maxImageBytes is the largest image that every provider takes: 5 MiB in base64.
const maxImageBytes = 5 << 20 * 3 / 4

// checkOut puts an entry's attachments where the agent can read them. It
// returns the entry with their paths there, and those that can go to the model as images.
func (t *turn) checkOut(ctx context.Context, e store.Entry) (_ store.Entry, images []driver.Image, _ error) {
	if len(e.Attachments) == 0 {
		return e, nil, nil
	}
	if err := t.prepareFilesDir(ctx); err != nil {
		return e, nil, err
	}
	attachments := e.Attachments
	e.Attachments = nil
	for _, a := range attachments {
		data, err := t.checkOutFile(ctx, a)
		if errors.Is(err, store.ErrNotFound) {
			t.noticef("attachment %q is no longer among the session's files, so the agent does not get it", a.Path)
			continue
		}
		if err != nil {
			return e, nil, fmt.Errorf("attachment %q: %w", a.Path, err)
		}
		a.Path = filepath.Join(t.request.FilesDir, a.Path)
		e.Attachments = append(e.Attachments, a)
		if data != nil {
			images = append(images, driver.Image{Path: a.Path, MediaType: a.MediaType, Data: data})
		}
	}
	return e, images, nil
}

func (t *turn) prepareFilesDir(ctx context.Context) error {
	if t.request.FilesDir != "" || t.preview {
		return nil
	}
	instance, err := t.runner.store.PrepareInstance(ctx, store.PrepareInstanceParams{Agent: agent.Spec{Name: filesOwner}, SessionID: t.begun.SessionID})
	t.request.FilesDir = instance.Dir
	return err
}

// findFilesDir lets the agent go on reading what earlier turns attached.
func (t *turn) findFilesDir(ctx context.Context) error {
	page, err := t.runner.store.ListInstances(ctx, store.ListInstancesParams{SessionID: t.begun.SessionID, Agent: filesOwner, Limit: 1})
	if len(page.Instances) > 0 && page.Instances[0].State == store.InstanceReady && isDir(page.Instances[0].Dir) {
		t.request.FilesDir = page.Instances[0].Dir
	}
	return err
}

// checkOutFile returns the file's content if it is an image that a model can take.
func (t *turn) checkOutFile(ctx context.Context, a store.Attachment) (image []byte, _ error) {
	s := t.runner.store
	file, err := s.OpenFile(ctx, t.begun.SessionID, a.Path)
	if err != nil {
		return nil, err
	}
	if !t.preview {
		_, err = s.CheckoutFiles(ctx, store.CheckoutFilesParams{SessionID: t.begun.SessionID, Dir: t.request.FilesDir, Prefix: a.Path})
	}
	if err != nil {
		return nil, err
	}
	switch {
	case a.MediaType == "":
		return nil, nil
	case file.Size > maxImageBytes:
		t.noticef("image %q is larger than a model takes (%s), so the agent gets only its path", path.Base(a.Path), humanize.IBytes(maxImageBytes))
		return nil, nil
	}
	return io.ReadAll(file)
}

// checkOutForRebuild gives an entry its images as a record, which is where a transcript's writer looks for them.
func (t *turn) checkOutForRebuild(ctx context.Context, e store.Entry) (store.Entry, error) {
	e, images, err := t.checkOut(ctx, e)
	if err != nil || len(images) == 0 {
		return e, err
	}
	type block struct {
		Type     string `json:"type"`
		MimeType string `json:"mimeType"`
		Data     []byte `json:"data"`
	}
	blocks := make([]block, len(images))
	for i, image := range images {
		blocks[i] = block{"image", image.MediaType, image.Data}
	}
	e.Payload, err = json.Marshal(blocks)
	return e, err
}
