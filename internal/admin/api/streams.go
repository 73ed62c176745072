package api

import (
	"errors"
	"fmt"
	"maps"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/broker/stream"
)

type listedStream struct {
	*stream.Stream
	vhost string
}

func streamRow(s listedStream) object {
	var messages, bytes int64
	partitions := mapped(s.Partitions(), func(p *stream.Partition) object {
		b, size := p.Bounds(), p.Bytes()
		messages, bytes = messages+b.End-b.Start, bytes+size
		return object{{"partition", int(p.Index())}, {"first_offset", b.Start}, {"stable_offset", b.Stable}, {"next_offset", b.End}, {"bytes", size}}
	})
	return object{
		{"name", s.Name()}, {"vhost", s.vhost}, {"messages", messages}, {"bytes", bytes}, {"partition_count", len(partitions)},
		{"config", objectOf(s.Config())}, {"effective_config", objectOf(s.InForce())}, {"partitions", partitions},
	}
}

func (a *API) listStreams(r *request) error {
	var all []listedStream
	for _, v := range a.vhosts(r) {
		all = append(all, mapped(v.Streams(), func(s *stream.Stream) listedStream { return listedStream{s, v.Name()} })...)
	}
	return list(r, all, listedStream.Name, streamRow)
}

func (a *API) getStream(r *request) error {
	v, err := a.vhost(r)
	if err != nil {
		return err
	} else if s := v.Stream(r.named("stream")); s != nil {
		return r.reply(streamRow(listedStream{s, v.Name()}))
	}
	return errNotFound
}

// putStream creates a stream, or changes what the body names of one that exists.
func (a *API) putStream(r *request) error {
	return streamRefusal(a.act(r, func(client *broker.Client) error {
		name, err := declaredName(r.named("stream"))
		if err != nil {
			return err
		}
		b, config, partitions := r.body(), stream.Config{}, 1
		changes := b.object("config")
		for key, value := range changes {
			if value != nil {
				config[key] = fmt.Sprint(value)
			}
		}
		if b.has("partitions") {
			partitions = b.integer("partitions")
		}
		if b.err != nil {
			return b.err
		}
		s := client.VHost().Stream(name)
		if s == nil {
			return r.stored(true, client.CreateStream(name, partitions, config, false))
		} else if err := errors.Join(client.MayUseStream(auth.Configure, name), client.VHost().Space().Logs().CheckConfig(s.Config(), config)); err != nil {
			return err
		}
		if b.has("partitions") && partitions != len(s.Partitions()) {
			err = s.Grow(partitions)
		}
		if b.has("config") && err == nil {
			err = s.Configure(func(own stream.Config) error {
				maps.DeleteFunc(own, func(key, _ string) bool { _, named := changes[key]; return named })
				maps.Copy(own, config)
				return nil
			})
		}
		return r.done(err)
	}))
}

func (a *API) deleteStream(r *request) error {
	return streamRefusal(a.act(r, func(client *broker.Client) error {
		s := client.VHost().Stream(r.named("stream"))
		if s == nil {
			return errNotFound
		}
		return r.done(client.DeleteStream(s))
	}))
}

func streamRefusal(err error) error {
	switch {
	case errors.Is(err, stream.ErrGone), errors.Is(err, stream.ErrNoGroup):
		return errNotFound
	case errors.Is(err, stream.ErrConfig), errors.Is(err, stream.ErrPartitions), errors.Is(err, stream.ErrGroupInUse):
		return badRequest("%v", err)
	}
	return err
}
