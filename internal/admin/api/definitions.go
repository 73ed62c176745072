package api

import (
	"errors"
	"io"
	"mime"
	"net/http"

	"github.com/weftmq/weft/internal/definitions"
)

func (a *API) exportDefinitions(r *request) error {
	text, err := definitions.Export(a.Catalog, a.Broker, r.named("vhost"))
	if err != nil {
		return err
	}
	if name := r.query.Get("download"); name != "" {
		r.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	}
	r.w.Header().Set("Content-Type", "application/json")
	r.allow(uploadTimeout)
	_, _ = r.w.Write(text) // It fails only if the client has gone.
	return nil
}

func (a *API) importDefinitions(r *request) error {
	if a.namesMissingVHost(r) {
		return errNoVHost
	}
	if err := r.limitBody(definitions.MaxBytes); err != nil {
		return err
	}
	text, err := uploaded(r)
	if err != nil {
		return readError(err)
	}
	file, err := definitions.Parse("", text)
	if refusal, ok := errors.AsType[*definitions.Error](err); ok && refusal.NotJSON {
		return badRequest("not_json: %v", err)
	} else if err != nil {
		return err
	}
	warnings, err := definitions.Import(a.Catalog, a.Broker, r.named("vhost"), file)
	if err != nil {
		return err
	}
	a.Logger.Info("definitions were imported", "user", r.user.Name(), "vhost", r.named("vhost"))
	for _, warning := range warnings {
		a.Logger.Warn("the definitions have something without effect", "because", warning.String())
	}
	r.warn(mapped(warnings, definitions.Finding.String))
	return r.done(nil)
}

// uploaded returns the body, or of a form its field "file".
func uploaded(r *request) ([]byte, error) {
	form, err := r.MultipartReader()
	if errors.Is(err, http.ErrNotMultipart) {
		return io.ReadAll(r.Body)
	} else if err != nil {
		return nil, err
	}
	for {
		part, err := form.NextPart()
		if errors.Is(err, io.EOF) {
			return nil, errors.New(`the form has no field named "file"`)
		} else if err != nil {
			return nil, err
		}
		if part.FormName() == "file" {
			return io.ReadAll(part)
		}
	}
}
