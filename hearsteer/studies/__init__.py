"""What helps a lab to write and to run studies: commented copies, previews, and batteries' book-keeping."""
