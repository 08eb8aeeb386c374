//! The queues and the API, as other systems use them.

mod queues;
