package nopal

import java.lang.ref.PhantomReference
import java.lang.ref.ReferenceQueue
import java.util.concurrent.ConcurrentHashMap
import java.util.concurrent.atomic.AtomicInteger
import kotlin.concurrent.thread

/** Freed by its last user. It keeps its parent, because a runtime sends events only until it is freed. */
internal class Handle(val address: Long, private val free: (Long) -> Unit, val parent: Handle?) : AutoCloseable {
    private val users = AtomicInteger(1)

    init {
        parent?.share()
    }

    fun share() = apply { users.incrementAndGet() }

    override fun close() {
        if (users.decrementAndGet() > 0) return
        free(address)
        parent?.close()
    }
}

/** A resource's share of its handle. Android has no Cleaner before version 13. */
private class Ownership(owner: Resource, val handle: Handle) : PhantomReference<Resource>(owner, collected) {
    val isOpen get() = this in open

    init {
        open.add(this)
    }

    fun end() {
        if (open.remove(this)) handle.close()
    }

    companion object {
        private val collected = ReferenceQueue<Resource>()
        private val open = ConcurrentHashMap.newKeySet<Ownership>()

        init {
            thread(isDaemon = true, name = "nopal-cleaner") { while (true) (collected.remove() as Ownership).end() }
        }
    }
}

/** Something native, which is freed when it is closed or collected. */
abstract class Resource internal constructor(handle: Handle) : AutoCloseable {
    private val ownership = Ownership(this, handle)

    /** Calls in progress, and the resources that were made from this one, go on. */
    @Synchronized
    final override fun close() = ownership.end()

    /** The caller closes its share. The lock also keeps this object from being collected meanwhile. */
    @Synchronized
    internal fun share(): Handle {
        check(ownership.isOpen) { "the ${javaClass.simpleName.lowercase()} is closed" }
        return ownership.handle.share()
    }
}
