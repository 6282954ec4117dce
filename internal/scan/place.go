package scan

// A place is where in a message a value lies, which decides how it is screened.
// A key has a meaning only where the protocol puts it, so nothing inside
// structuredContent can pass itself off as an image or a cursor.
type place uint8

const (
	inData       place = iota // anything the model may read, keys included
	inStructured              // the same, under structuredContent
	inURI                     // the same, where the protocol wants a URI
	inState                   // the protocol's own, never altered
	inBinary                  // base64 content
	inMedia                   // binary, if its block proves to be an image or audio
	inMessage                 // a result, an error object or params
	inTurn                    // a message of a prompt or a sampling request
	inBlock                   // a content block
	inResource                // a resource's contents
	inTask                    // a task's description
	inMeta                    // _meta
	inRequestMap              // inputRequests
	inRequest                 // one of them
)

// member returns the place of the value under key, and whether the key is the
// protocol's own word. The elements of an array share its place.
func (p place) member(key []byte) (inner place, reserved bool) {
	switch p {
	case inMessage:
		switch string(key) {
		case "requestState", "cursor", "nextCursor", "progressToken", "requestId", "taskId", "elicitationId",
			"resultType", "protocolVersion", "code", "progress", "total", "ttl", "ttlMs", "pollInterval":
			return inState, true
		case "content":
			return inBlock, true
		case "contents":
			return inResource, true
		case "messages":
			return inTurn, true
		case "result":
			return inMessage, true
		case "task", "tasks":
			return inTask, true
		case "_meta":
			return inMeta, true
		case "inputRequests":
			return inRequestMap, true
		case "structuredContent":
			return inStructured, true
		case "isError", "message", "data":
			return inData, true
		}
	case inStructured:
		return inStructured, false
	case inTurn:
		switch string(key) {
		case "role":
			return inState, true
		case "content":
			return inBlock, true
		}
	case inBlock:
		switch string(key) {
		case "type", "id", "toolUseId":
			return inState, true
		case "text":
			return inData, true
		case "uri":
			return inURI, true
		case "data":
			return inMedia, true
		case "resource":
			return inResource, true
		case "content":
			return inBlock, true
		}
	case inResource:
		switch string(key) {
		case "text":
			return inData, true
		case "uri":
			return inURI, true
		case "blob":
			return inBinary, true
		}
	case inTask:
		if string(key) == "taskId" {
			return inState, true
		}
	case inMeta:
		switch string(key) {
		case "progressToken", "io.modelcontextprotocol/subscriptionId":
			return inState, true
		case "io.modelcontextprotocol/related-task":
			return inTask, true
		}
	case inRequestMap:
		return inRequest, true
	case inRequest:
		if string(key) == "params" {
			return inMessage, true
		}
	}
	return inData, false
}
