import nopal.Message
import nopal.Request
import nopal.Runtime

suspend fun main(args: Array<String>) {
    val request = Request(listOf(Message("user", "Why is the sky blue?")), maxTokens = 32)
    Runtime().open(args[0]).session().stream(request).collect(::print)
    println()
}
