package link

// Login is the way in which a dialler logs in.
type Login uint8

// The ways to log in.
const (
	// SendPassword trusts whoever is at the address, be it Weft or not.
	SendPassword Login = iota
	// ProveUser has both ends prove that they know the password of one of the acceptor's users.
	ProveUser
	// ProveCluster has both ends prove that they know the cluster's user and password.
	ProveCluster
)

// Trust says what a target's two ends ask of each other.
type Trust struct {
	Login Login
	// Terms, unless empty, stands for what the link carries. Of several links
	// between two brokers with the same terms one is enough, whoever dialled it.
	Terms string
}
