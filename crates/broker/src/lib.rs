//! Every delivery rule, free of any wire protocol.
