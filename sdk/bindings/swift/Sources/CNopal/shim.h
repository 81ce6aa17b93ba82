#include <nopal/retrieval.h>
#include <nopal/router.h>
#include <nopal/speech.h>
