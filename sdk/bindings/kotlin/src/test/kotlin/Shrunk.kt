// An app that runs after R8 has shrunk it. It uses all that the JNI library looks up by name.
import nopal.Message
import nopal.NopalException
import nopal.Request
import nopal.Runtime
import nopal.RuntimeOptions
import nopal.SystemHttp

suspend fun main(args: Array<String>) {
    val runtime = Runtime(RuntimeOptions(config = "${args[0]}/cloud.toml"))
    runtime.setCloudTransport(SystemHttp)
    val session = runtime.open("${args[0]}/vision.cact").session()
    val request = Request(listOf(Message("user", "Hi")))
    val pieces = StringBuilder()
    session.stream(request).collect(pieces::append)
    println(pieces.toString() == session.complete(request).response)
    try {
        runtime.open("${args[0]}/missing.cact")
    } catch (error: NopalException) {
        println(error.status)
    }
}
