package activemq

import "slices"

// The elements with which brokers stand in for each other.
var (
	sharedStores = []string{"jdbcPersistenceAdapter", "journalPersistenceAdapter", "journalPersistenceAdapterFactory", "journaledJDBC", "replicatedLevelDB"}
	standbyParts = []string{"locker", "masterConnector"}
)

// readStandby judges the settings that make the broker a master or a slave, and reports whether there are any.
func (t *translator) readStandby(broker *element) (found bool) {
	cell := t.Config.Cell
	replace := func(a *attribute) {
		if a != nil {
			verdict, reason := cell.Replaces("remove this")
			a.report(verdict, "%s", reason)
			found = true
		}
	}
	replace(broker.attribute("masterConnectorURI"))
	for _, name := range []string{"passiveSlave", "waitForSlave"} {
		if a := broker.attribute(name); a.flag(false) {
			replace(a)
		}
	}
	var search func(*element)
	search = func(e *element) {
		if isStore := slices.Contains(sharedStores, e.name); isStore || slices.Contains(standbyParts, e.name) {
			verdict, reason := cell.Replaces("remove this")
			if isStore {
				verdict, reason = cell.Replaces("write <kahaDB/>, for Weft's own store on the local disk")
				reason += "; Weft does not read this store: drain it first"
			}
			e.report(verdict, "%s", reason)
			e.settled, e.parent.read, found = true, true, true
			return
		}
		for _, child := range e.children {
			search(child)
		}
		replace(e.attribute("lockKeepAlivePeriod"))
		if slices.ContainsFunc(e.attributes, func(a *attribute) bool { return a.name == "locker" }) { // It names a bean.
			replace(e.attribute("locker"))
		}
	}
	search(broker)
	return found
}
