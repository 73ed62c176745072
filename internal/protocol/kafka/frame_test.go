package kafka

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func frameOf(request kmsg.Request, version int16) []byte {
	request.SetVersion(version)
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("test")).AppendRequest(nil, request, 7)[sizeBytes:]
}

func TestEveryListedVersionIsParsedAndNoOther(t *testing.T) {
	for _, a := range apis {
		for version := a.least - 1; version <= a.most+1; version++ {
			h, request, err := parse(frameOf(a.key.Request(), version))
			switch listed := version >= a.least && version <= a.most; {
			case listed && (err != nil || request == nil || h.clientID != "test" || h.correlation != 7):
				t.Errorf("%s, version %d: %+v, %v", a.key.Name(), version, h, err)
			case !listed && (request != nil || (err == nil) != (a.key == kmsg.ApiVersions)):
				t.Errorf("%s, version %d is not listed, and gives %v, %v", a.key.Name(), version, request, err)
			}
		}
	}
}

func TestAProduceHasAtMostMaxItems(t *testing.T) {
	for _, version := range []int16{3, 9} {
		for partitions, want := range map[int]error{MaxItems - 1: nil, MaxItems: errMalformed} {
			request := &kmsg.ProduceRequest{Topics: []kmsg.ProduceRequestTopic{{Partitions: make([]kmsg.ProduceRequestTopicPartition, partitions)}}}
			if _, _, err := parse(frameOf(request, version)); !errors.Is(err, want) {
				t.Errorf("version %d, a topic and %d partitions: got %v, want %v", version, partitions, err, want)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, a := range apis {
		f.Add(frameOf(a.key.Request(), a.least))
		f.Add(frameOf(a.key.Request(), a.most))
	}
	f.Add(frameOf(&kmsg.ProduceRequest{Topics: []kmsg.ProduceRequestTopic{{Topic: "t", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: []byte("r")}}}}}, 9))
	f.Fuzz(func(t *testing.T, frame []byte) {
		if h, request, err := parse(frame); err == nil && request != nil {
			if _, _, err := parse(frameOf(request, h.version)); err != nil {
				t.Fatalf("%s is parsed, and not once it is written again: %v", h.api.key.Name(), err)
			}
		}
	})
}
