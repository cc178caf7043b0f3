//! Serves a broker over the Remoting protocol.
