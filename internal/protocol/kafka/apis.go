package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weftmq/weft/internal/protocol/adapter"
)

// api is one kind of request, and the versions of it that are served.
type api struct {
	key         kmsg.Key
	least, most int16
	serve       func(*conn, kmsg.Request) kmsg.Response
}

func serving[Request kmsg.Request, Response kmsg.Response](f func(*conn, Request, Response)) func(*conn, kmsg.Request) kmsg.Response {
	return func(c *conn, request kmsg.Request) kmsg.Response {
		response := request.ResponseKind()
		f(c, request.(Request), response.(Response))
		return response
	}
}

// apis goes up to Kafka 2.8, before topics were fetched by id. It is filled in
// init because ApiVersions reads it.
var apis []api

func init() {
	apis = []api{
		{kmsg.Produce, 0, 9, nil}, // librdkafka compresses only if version 0 is listed. Those before 3 are refused.
		{kmsg.Fetch, 4, 12, nil},
		{kmsg.ListOffsets, 1, 6, serving((*conn).listOffsets)},
		{kmsg.Metadata, 0, 11, serving((*conn).metadata)},
		{kmsg.OffsetCommit, 1, 8, serving((*conn).commitOffsets)},
		{kmsg.OffsetFetch, 1, 7, serving((*conn).fetchOffsets)},
		{kmsg.FindCoordinator, 0, 3, serving((*conn).findCoordinator)},
		{kmsg.JoinGroup, 0, 7, serving((*conn).joinGroup)},
		{kmsg.Heartbeat, 0, 4, serving((*conn).heartbeat)},
		{kmsg.LeaveGroup, 0, 4, serving((*conn).leaveGroup)},
		{kmsg.SyncGroup, 0, 5, serving((*conn).syncGroup)},
		{kmsg.DescribeGroups, 0, 5, serving((*conn).describeGroups)},
		{kmsg.ListGroups, 0, 4, serving((*conn).listGroups)},
		{kmsg.SASLHandshake, 0, 1, serving((*conn).handshake)},
		{kmsg.ApiVersions, 0, 3, serving((*conn).apiVersions)},
		{kmsg.CreateTopics, 0, 7, serving((*conn).createTopics)},
		{kmsg.DeleteTopics, 0, 6, serving((*conn).deleteTopics)},
		{kmsg.DeleteRecords, 0, 2, serving((*conn).deleteRecords)},
		{kmsg.InitProducerID, 0, 4, serving((*conn).initProducer)},
		{kmsg.OffsetForLeaderEpoch, 0, 4, serving((*conn).offsetForEpoch)},
		{kmsg.AddPartitionsToTxn, 0, 3, serving((*conn).addPartitions)},
		{kmsg.AddOffsetsToTxn, 0, 3, serving((*conn).addGroup)},
		{kmsg.EndTxn, 0, 3, serving((*conn).endTransaction)},
		{kmsg.TxnOffsetCommit, 0, 3, serving((*conn).addOffsets)},
		{kmsg.DescribeConfigs, 0, 4, serving((*conn).describeConfigs)},
		{kmsg.AlterConfigs, 0, 2, serving((*conn).replaceConfigs)},
		{kmsg.SASLAuthenticate, 0, 2, serving((*conn).authenticate)},
		{kmsg.CreatePartitions, 0, 3, serving((*conn).createPartitions)},
		{kmsg.DeleteGroups, 0, 2, serving((*conn).deleteGroups)},
		{kmsg.IncrementalAlterConfigs, 0, 1, serving((*conn).alterConfigs)},
		{kmsg.OffsetDelete, 0, 0, serving((*conn).deleteOffsets)},
		{kmsg.DescribeCluster, 0, 0, serving((*conn).describeCluster)},
	}
}

func apiOf(key kmsg.Key) *api {
	for i := range apis {
		if apis[i].key == key {
			return &apis[i]
		}
	}
	return nil
}

func (c *conn) apiVersions(request *kmsg.ApiVersionsRequest, response *kmsg.ApiVersionsResponse) {
	c.software, c.softwareVersion = adapter.Shortened(request.ClientSoftwareName), adapter.Shortened(request.ClientSoftwareVersion)
	if listVersions(response); c.client == nil && !c.welcome { // Clients open connections long before they use them.
		_, err := c.server.opts.Users.Login("", "", c.Socket.RemoteAddr())
		c.welcome = err == nil
	}
}

func listVersions(response *kmsg.ApiVersionsResponse) *kmsg.ApiVersionsResponse {
	for _, a := range apis {
		response.ApiKeys = append(response.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: int16(a.key), MinVersion: a.least, MaxVersion: a.most})
	}
	return response
}

// laterVersions answers, in version 0, a client that asks for the versions in one that is not served.
func laterVersions() kmsg.Response {
	return listVersions(&kmsg.ApiVersionsResponse{ErrorCode: kerr.UnsupportedVersion.Code})
}
