package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/weftmq/weft/internal/admin"
	"github.com/weftmq/weft/internal/network"
	"github.com/weftmq/weft/internal/store"
	"github.com/weftmq/weft/internal/store/vfs"
)

const (
	// backupPatience is how long a broker may send nothing.
	backupPatience = 2 * time.Minute
	// standardStream in place of a file's name is standard input or output.
	standardStream = "-"
)

// backupSource writes a backup to w.
type backupSource func(ctx context.Context, w io.Writer) error

func newBackupCommand() *cobra.Command {
	var (
		url, caFile, data string
		overwrite         bool
	)
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Take a consistent copy of a broker's or a cell's data",
		Long: `Copy all durable data of a running broker or cell, as of one moment, while it goes
on serving. With --data, copy the directory of a stopped broker or node instead.
FILE appears only when it is whole and checked; - is standard output.`,
		Example: `  weft backup monday.tar
  WEFT_URL=https://ops:secret@hub1:15671 weft backup - | zstd > monday.tar.zst
  weft backup --data /var/lib/weft monday.tar`,
		Args:    fileOrDash("standard output"),
		PreRunE: refuseEmpty,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			from := fromDirectory(data)
			switch {
			case cmd.Flag("url").Changed && url == "":
				return errors.New("--url is empty")
			case data != "" && url+caFile != "":
				return errors.New("--data copies a stopped broker, so it goes with neither --url nor --cacert")
			case data == "":
				client, err := admin.ClientFor(url, caFile)
				if err != nil {
					return err
				}
				from = fromBroker(client, backupPatience)
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			var info store.CopyInfo
			switch {
			case args[0] != standardStream:
				info, err = backUpToFile(ctx, from, args[0], overwrite)
			case isTerminal(cmd.OutOrStdout()):
				return errors.New("a backup is not text; redirect standard output, or name a file")
			default:
				info, err = backUp(ctx, from, cmd.OutOrStdout())
			}
			if err != nil {
				return fmt.Errorf("no backup was made: %w", err)
			}
			cmd.PrintErrf("Backed up %s.\n", describeCopy(info))
			return nil
		},
	}
	cmd.Flags().StringVar(&url, "url", "", admin.URLUsage)
	cmd.Flags().StringVar(&caFile, "cacert", "", admin.CAFileUsage)
	cmd.Flags().StringVar(&data, "data", "", "copy `DIR`, the data directory of a stopped broker or node")
	cmd.Flags().BoolVar(&overwrite, "overwrite", false, "replace FILE if it exists, once the new backup is whole")
	return cmd
}

func fileOrDash(dash string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 || args[0] == "" {
			return fmt.Errorf("name one FILE, or - for %s; see %s --help", dash, cmd.CommandPath())
		}
		return nil
	}
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

func describeCopy(info store.CopyInfo) string {
	return fmt.Sprintf("broker %s as of %s: %s stored messages",
		network.IDOf(info.Identity), info.Taken.UTC().Format(time.RFC3339), humanize.Comma(info.Entries))
}

func fromDirectory(dir string) backupSource {
	return func(_ context.Context, w io.Writer) error {
		c, err := store.CopyStopped(dir)
		if errors.Is(err, store.ErrLocked) {
			return fmt.Errorf("%w; stop the broker, or leave out --data to copy it while it runs", err)
		} else if err != nil {
			return err
		}
		_, err = c.WriteTo(w)
		return errors.Join(err, c.Close())
	}
}

func fromBroker(client *admin.Client, patience time.Duration) backupSource {
	return func(ctx context.Context, w io.Writer) error {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		silence := time.AfterFunc(patience, func() { cancel(fmt.Errorf("%s sent nothing for %v", client, patience)) })
		defer silence.Stop()
		body, err := client.Do(ctx, admin.Request{Method: http.MethodGet, Path: []string{"api", "backup"}})
		if refused, ok := errors.AsType[*admin.RefusedError](err); ok && refused.Status == http.StatusNotFound {
			return fmt.Errorf("%s is not a Weft that serves backups: %w", client, err)
		}
		if err == nil {
			defer func() { _ = body.Close() }()
			if _, err = io.Copy(patientWriter{w, silence, patience}, body); err != nil {
				err = fmt.Errorf("%s broke off, and its log may say why: %w", client, err)
			}
		}
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return err
	}
}

// patientWriter restarts a timer after each write, whose time is not the sender's fault.
type patientWriter struct {
	w        io.Writer
	timer    *time.Timer
	patience time.Duration
}

func (p patientWriter) Write(b []byte) (int, error) {
	p.timer.Stop()
	defer p.timer.Reset(p.patience)
	return p.w.Write(b)
}

// consume hands read what from writes, and fails its reads once ctx ends, even
// if from is blocked.
func consume(ctx context.Context, from backupSource, read func(io.Reader) (store.CopyInfo, error)) (store.CopyInfo, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(context.Cause(ctx)) })
	go func() { w.CloseWithError(from(ctx, w)) }()
	return read(r)
}

func backUp(ctx context.Context, from backupSource, out io.Writer) (store.CopyInfo, error) {
	return consume(ctx, from, func(r io.Reader) (store.CopyInfo, error) { return store.CheckCopy(io.TeeReader(r, out)) })
}

func backUpToFile(ctx context.Context, from backupSource, path string, overwrite bool) (info store.CopyInfo, err error) {
	switch existing, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return info, err
	case !existing.Mode().IsRegular():
		return info, fmt.Errorf("%s is not a plain file; for a pipe or a device, redirect the output of weft backup -", path)
	case !overwrite:
		return info, fmt.Errorf("%s exists; --overwrite replaces it", path)
	}
	draft, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.partial")
	if err != nil {
		return info, err
	}
	if info, err = backUp(ctx, from, draft); err == nil {
		err = draft.Sync()
	}
	if err = errors.Join(err, draft.Close()); err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		return info, errors.Join(err, os.Remove(draft.Name()))
	}
	return info, vfs.OS{}.SyncDir(filepath.Dir(path))
}
