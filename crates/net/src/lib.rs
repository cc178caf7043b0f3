//! Listeners that tell TLS, HTTP and Remoting apart.
