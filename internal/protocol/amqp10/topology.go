package amqp10

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/amqp10/wire"
)

// manager carries out requests to the management node, with the client's own rights.
type manager struct {
	client *broker.Client
	broker string // Its name.
}

func checkName(name string) error {
	if name == "" || len(name) > math.MaxUint8 || strings.ContainsAny(name, "\r\n") {
		return fmt.Errorf("the name %.80q must have from 1 to 255 bytes, and no line break", name)
	}
	return nil
}

// readFields copies a request's fields to where into points, and refuses any other.
func readFields(fields message.Table, into map[string]any) error {
	for name, value := range fields {
		var ok bool
		switch to := into[name].(type) {
		case *bool:
			*to, ok = value.(bool)
		case *string:
			*to, ok = value.(string)
		case *message.Table:
			*to, ok = value.(message.Table)
		}
		if !ok && value != nil {
			return fmt.Errorf("the field %.80q is unknown, or has the wrong type", name)
		}
	}
	return nil
}

func counted(messages int, err error) (string, any, error) {
	return "200", wire.Map{{Key: "message_count", Value: uint64(messages)}}, err
}

func (m manager) declareQueue(name string, fields message.Table) (status string, answer any, err error) {
	spec := broker.QueueSpec{Name: name, Durable: true}
	if err := readFields(fields, map[string]any{
		"durable": &spec.Durable, "exclusive": &spec.Exclusive, "auto_delete": &spec.AutoDelete, "arguments": &spec.Args,
	}); err != nil {
		return "", nil, err
	}
	if status = "201"; m.client.QueueExists(name) {
		status = "200"
	}
	if _, err = m.client.DeclareQueue(spec); err == nil {
		answer, err = m.describeQueue(name)
	}
	return status, answer, err
}

func (m manager) describeQueue(name string) (any, error) {
	var refusal error
	for _, op := range [...]auth.Op{auth.Read, auth.Write, auth.Configure} { // Any right will do.
		if refusal = m.client.May(op, message.Address{Name: name}); refusal == nil {
			break
		}
	}
	info, err := m.client.CheckQueue(name)
	if err = cmp.Or(refusal, err); err != nil {
		return nil, err
	}
	state, _ := m.client.Lookup(name)
	kind, _ := state.Spec.Args["x-queue-type"].(string)
	return wire.Map{
		{Key: "name", Value: name}, {Key: "vhost", Value: m.client.VHost().Name()}, {Key: "type", Value: cmp.Or(kind, "classic")},
		{Key: "durable", Value: state.Spec.Durable}, {Key: "auto_delete", Value: state.Spec.AutoDelete}, {Key: "exclusive", Value: state.Spec.Exclusive},
		{Key: "arguments", Value: fromTable(state.Spec.Args)}, {Key: "leader", Value: m.broker}, {Key: "replicas", Value: []string{m.broker}},
		{Key: "message_count", Value: uint64(info.Ready)}, {Key: "consumer_count", Value: uint32(info.Consumers)},
	}, nil
}

func (m manager) declareExchange(name string, fields message.Table) error {
	spec := broker.ExchangeSpec{Name: name, Type: "direct", Durable: true}
	if err := readFields(fields, map[string]any{
		"type": &spec.Type, "durable": &spec.Durable, "auto_delete": &spec.AutoDelete, "internal": &spec.Internal, "arguments": &spec.Args,
	}); err != nil {
		return err
	}
	return m.client.DeclareExchange(spec)
}

func targetOf(queue, exchange string) broker.Target {
	if queue != "" {
		return broker.Target{Kind: broker.ToQueue, Name: queue}
	}
	return broker.Target{Kind: broker.ToExchange, Name: exchange}
}

func (m manager) bind(fields message.Table) error {
	var b broker.Binding
	var queue, exchange string
	if err := readFields(fields, map[string]any{
		"source": &b.Source, "binding_key": &b.Key, "arguments": &b.Args, "destination_queue": &queue, "destination_exchange": &exchange,
	}); err != nil {
		return err
	} else if len(b.Key) > math.MaxUint8 {
		return errors.New("a binding key may have at most 255 bytes")
	}
	b.Target = targetOf(queue, exchange)
	return m.client.Bind(b)
}

// matching returns the bindings that differ from the one described only in their arguments.
func (m manager) matching(query url.Values) (found []broker.Binding) {
	target := targetOf(query.Get("dstq"), query.Get("dste"))
	for _, b := range m.client.VHost().BindingsTo(target) {
		if b.Source == query.Get("src") && b.Key == query.Get("key") {
			found = append(found, b)
		}
	}
	return found
}

func argumentsHash(args message.Table) string {
	if len(args) == 0 {
		return ""
	}
	return strconv.FormatUint(xxhash.Sum64(args.AppendTo(nil)), 36)
}

func (m manager) listBindings(text string) (any, error) {
	query, err := url.ParseQuery(text)
	if err == nil && query.Has("dstq") {
		err = m.client.May(auth.Read, message.Address{Name: query.Get("dstq")})
	} else if err == nil {
		err = m.client.May(auth.Read, message.Address{Name: query.Get("src")})
	}
	if err != nil {
		return nil, err
	}
	list := []any{}
	for _, b := range m.matching(query) {
		field, short := "destination_queue", "dstq"
		if b.Target.Kind == broker.ToExchange {
			field, short = "destination_exchange", "dste"
		}
		location := fmt.Sprintf("/bindings/src=%s;%s=%s;key=%s;args=%s", escape(b.Source), short, escape(b.Target.Name), escape(b.Key), argumentsHash(b.Args))
		list = append(list, wire.Map{
			{Key: "source", Value: b.Source}, {Key: field, Value: b.Target.Name}, {Key: "binding_key", Value: b.Key},
			{Key: "arguments", Value: fromTable(b.Args)}, {Key: "location", Value: location},
		})
	}
	return list, nil
}

func (m manager) unbind(segment string) error {
	query, err := url.ParseQuery(strings.ReplaceAll(segment, ";", "&"))
	if err != nil {
		return err
	}
	b := broker.Binding{Source: query.Get("src"), Key: query.Get("key"), Target: targetOf(query.Get("dstq"), query.Get("dste"))}
	if query.Get("args") == "" {
		return m.client.Unbind(b)
	}
	for _, b := range m.matching(query) {
		if argumentsHash(b.Args) == query.Get("args") {
			return m.client.Unbind(b)
		}
	}
	return nil
}
