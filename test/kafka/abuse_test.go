package kafka

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weftmq/weft/test/harness"
)

// batch returns one that claims a record, whatever data holds.
func batch(codec int16, data []byte) []byte {
	b := (&kmsg.RecordBatch{Magic: 2, Attributes: codec, ProducerID: -1, NumRecords: 1, Length: int32(49 + len(data)), Records: data}).AppendTo(nil)
	binary.BigEndian.PutUint32(b[17:], crc32.Checksum(b[21:], crc32.MakeTable(crc32.Castagnoli)))
	return b
}

// bomb returns 80 MiB of zeros in a codec.
func bomb(open func(io.Writer) io.WriteCloser) []byte {
	var out bytes.Buffer
	w, zeros := open(&out), make([]byte, 1<<20)
	for range 80 {
		_, _ = w.Write(zeros)
	}
	_ = w.Close()
	return out.Bytes()
}

func TestBadInputIsRefusedInBoundedMemory(t *testing.T) {
	s := own(t, "")
	c := s.client()
	s.must(s.produce(c, s.topic("log", 1), "before"))
	record := (&kmsg.Record{Length: 7, Value: []byte("v")}).AppendTo(nil)
	damaged := batch(0, record)
	damaged[len(damaged)-2]++
	for name, tc := range map[string]struct {
		batch []byte
		want  *kerr.Error
	}{
		"a wrong checksum":    {damaged, kerr.CorruptMessage},
		"gzip":                {batch(1, bomb(func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) })), kerr.MessageTooLarge},
		"snappy":              {batch(2, binary.AppendUvarint(nil, 2<<30-1)), kerr.MessageTooLarge},
		"lz4":                 {batch(3, bomb(func(w io.Writer) io.WriteCloser { return lz4.NewWriter(w) })), kerr.MessageTooLarge},
		"zstd":                {batch(4, bomb(func(w io.Writer) io.WriteCloser { e, _ := zstd.NewWriter(w); return e })), kerr.MessageTooLarge},
		"a huge header count": {batch(0, binary.AppendVarint([]byte{20, 0, 0, 0, 1, 1}, 1<<31-1)), kerr.InvalidRecord},
	} {
		response, err := (&kmsg.ProduceRequest{Topics: []kmsg.ProduceRequestTopic{{Topic: "log", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: tc.batch}}}}}).
			RequestWith(s.ctx, c.SeedBrokers()[0])
		s.must(err)
		if answer := response.Topics[0].Partitions[0]; answer.ErrorCode != tc.want.Code || answer.ErrorMessage == nil {
			t.Errorf("%s: got code %d, want %v with a reason", name, answer.ErrorCode, tc.want)
		}
	}

	const header = "\x00\x00\x00\x01\xff\xff" // A correlation id, and no client id.
	framed := func(body string) string { return string(binary.BigEndian.AppendUint32(nil, uint32(len(body)))) + body }
	for _, tc := range []struct{ frame, reason string }{
		{framed("\x00\x03\x00\x01" + header + "\x7f\xff\xff\xff"), "malformed request: Metadata"},
		{framed("\x00\x01\x00\x0c" + header + "\xff\xff\xff\xff\x0f"), "malformed request: Fetch"},
		{framed("\x00\x00\x00\x03" + header + "\xff\xff\x00\x01\x00\x00\x00\x00\x00\xe0\x00\x00" + strings.Repeat("\x00", 14<<20)), "more than 50000 topics"},
		{"\x7f\xff\xff\xff\x00\x03", "the limit for its kind"},
		{framed("\x03\xe7\x00\x00" + header), "request 999"},
		{"\x16\x03\x01\x02\x00\x01\x00\x01", "speaks TLS"},
	} {
		conn, err := net.Dial("tcp", s.Address("kafka"))
		s.must(err)
		s.must(conn.SetDeadline(time.Now().Add(harness.Patience)))
		_, err = io.WriteString(conn, tc.frame+strings.Repeat("\x00", max(0, 8-len(tc.frame))))
		s.must(err)
		if answer, _ := io.ReadAll(conn); len(answer) > 0 {
			t.Errorf("%s: the answer is %q", tc.reason, answer)
		}
		_ = conn.Close()
		harness.Eventually(t, "the log to say "+tc.reason, func() bool { return strings.Contains(s.Log(), tc.reason) })
	}

	s.must(s.produce(c, "log", "after"))
	s.want(values(s.read("log", 2)), "[before after]")
	if peak, err := s.PeakResidentBytes(); runtime.GOOS == "linux" && (err != nil || peak > 512<<20) {
		t.Errorf("the broker took %d MiB (%v)", peak>>20, err)
	}
}

func TestNothingOvertakesABatchThatTimedOutInAnAlarm(t *testing.T) {
	s := own(t, "[limits]\nmemory = \"16MiB\"")
	s.topic("log", 1)
	ch := s.Channel(t)
	defer s.Kill() // Or closing the blocked channel would wait.
	s.declare(ch, "later", nil)
	go func() { // Delayed transient messages stay in memory.
		for range 32 {
			_ = ch.Publish("", "later", false, false, amqp.Publishing{Body: make([]byte, 1<<20), Headers: amqp.Table{"x-delay": int32(1e6)}})
		}
	}()
	harness.Eventually(t, "the alarm", func() bool {
		var nodes []struct {
			Alarm bool `json:"mem_alarm"`
		}
		s.API(t, "GET", "nodes", "", &nodes)
		return nodes[0].Alarm
	})
	conn, err := net.Dial("tcp", s.Address("kafka"))
	s.must(err)
	defer func() { _ = conn.Close() }()
	s.must(conn.SetDeadline(time.Now().Add(harness.Patience)))
	request := func(timeoutMillis int32) []byte {
		return kmsg.NewRequestFormatter().AppendRequest(nil, &kmsg.ProduceRequest{Version: 3, Acks: -1, TimeoutMillis: timeoutMillis, Topics: []kmsg.ProduceRequestTopic{
			{Topic: "log", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch(0, (&kmsg.Record{Length: 6}).AppendTo(nil))}}},
		}}, 0)
	}
	_, err = conn.Write(append(request(1), request(1e6)...))
	s.must(err)
	answers, err := io.ReadAll(conn)
	if errors.Is(err, os.ErrDeadlineExceeded) || len(answers) < 8 { // A reset may follow the answer.
		t.Fatalf("got %q and %v, want an answer and the connection's end", answers, err)
	}
	response := kmsg.ProduceResponse{Version: 3}
	s.must(response.ReadFrom(answers[8:]))
	s.refused(kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode), kerr.RequestTimedOut)
	s.API(t, "DELETE", "queues/%2F/later", "", nil)
	s.must(s.produce(s.client(), "log", "first"))
	s.want(values(s.read("log", 1)), "[first]")
}
